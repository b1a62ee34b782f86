"use strict";
// What outlives a reload: each file's entry and its report, by id. The audio is never stored.

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

// Services behind one proxy share an origin, so the path tells their lists apart.
const database = (async () => {
  const opening = indexedDB.open(`shingle ${location.pathname}`, 1);
  opening.onupgradeneeded = () => {
    for (const name of ["entries", "reports"]) opening.result.createObjectStore(name);
  };
  return settled(opening);
})();

const table = async (name) => (await database).transaction(name).objectStore(name);

async function change(edit) {
  const transaction = (await database).transaction(["entries", "reports"], "readwrite");
  edit(transaction.objectStore("entries"), transaction.objectStore("reports"));
  await new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
}

const store = {
  entries: async () => settled((await table("entries")).getAll()),
  report: async (id) => settled((await table("reports")).get(id)),

  put: (entry, report) =>
    change((entries, reports) => {
      entries.put(entry, entry.id);
      if (report) reports.put(report, entry.id);
    }),

  remove: (id) => change((...tables) => tables.forEach((each) => each.delete(id))),
};
