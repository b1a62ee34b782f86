"use strict";
// The queue of files, and the report that is open. The address says which: `?file=ID`, or none.
//
// A job's entry is what is stored: its id, name, size and state, and its answer or a message. The
// states are waiting, sending and searching, and then one of done, failed and cancelled.

const AT_ONCE = 2; // one file is sent while another is searched
const INTERRUPTED = "The page was closed before this file was checked. Add it again.";
const PENDING = ["waiting", "sending", "searching"];
const UNCHECKED = ["failed", "cancelled"];
const BADGES = { unrelated: "no match", failed: "not checked" };

const element = (id) => document.getElementById(id);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const jobs = new Map(); // by id: {entry, row, file, abort, share, unsavedReport}
const inState = (...states) => [...jobs.values()].filter((job) => states.includes(job.entry.state));
let isHeld = true; // until the service has been asked whether it takes the token
let lastId = 0;
let openId = null;

function tell(id, text) {
  element(id).textContent = text;
  element(id).hidden = !text;
}

// The list

function draw(job) {
  const { id, name, state, message, answer } = job.entry;
  const part = (selector) => job.row.querySelector(selector);
  const isPending = PENDING.includes(state);
  const standing = answer?.standing ?? state;
  const colour = isPending ? "pending" : { failed: "error", cancelled: "unrelated" }[state];
  part(".badge").textContent = BADGES[standing] ?? standing;
  part(".badge").className = `badge ${colour ?? standing}`;
  part(".name").textContent = name;
  if (answer) Object.assign(part(".name"), { href: `?file=${id}` }).dataset.opens = id;
  const warnings = answer?.checked.result.warnings.map((warning) => `Warning: ${warning}.`);
  const trouble = state === "failed" ? message : warnings?.join(" ");
  const text = state === "failed" ? "" : (answer?.headline ?? message);
  Object.assign(part(".message"), { textContent: text, hidden: !text });
  Object.assign(part(".notice"), { textContent: trouble, hidden: !trouble });
  part("progress").hidden = !["sending", "searching"].includes(state);
  if (state === "sending") part("progress").value = job.share;
  else part("progress").removeAttribute("value");
  part(".cancel").hidden = !isPending;
  part(".retry").hidden = isPending || !job.file;
  part(".remove").hidden = isPending;
}

function drawTally() {
  const [done, failed, pending] = [inState("done"), inState("failed"), inState(...PENDING)];
  const matched = done.filter((job) => job.entry.answer.standing !== "unrelated").length;
  const counts = [
    [matched, "with a match"],
    [done.length - matched, "with none"],
    [inState(...UNCHECKED).length, "not checked"],
    [pending.length, "to go"],
  ];
  const parts = counts.filter(([count]) => count).map((pair) => pair.join(" "));
  element("tally").textContent = `${counted(jobs.size, "file")}: ${parts.join(", ")}`;
  element("day").hidden = !jobs.size;
  for (const button of element("day").querySelectorAll("[data-saves]")) button.hidden = !done.length;
  element("cancel-all").hidden = !pending.length;
  element("retry-all").hidden = !failed.some((job) => job.file);
  element("clear").hidden = pending.length > 0;
}

function list(entry) {
  const row = element("row").content.firstElementChild.cloneNode(true);
  const job = { entry, row, file: null, share: 0 };
  row.dataset.id = entry.id;
  lastId = Math.max(lastId, entry.id);
  jobs.set(entry.id, job);
  element("queue").append(row);
  draw(job);
  return job;
}

// An answer is stored before it is shown, so that whatever was seen survives a reload.
async function settle(job, state, { report, ...details } = {}) {
  const { id, name, size } = job.entry;
  const entry = { id, name, size, state, ...details };
  const stored = store.put(entry, report).catch(() => {
    job.unsavedReport = report;
    tell("trouble", "This browser cannot store the results. Save them before you leave the page.");
  });
  if (report) await stored;
  job.entry = entry;
  draw(job);
}

function forget(job) {
  jobs.delete(job.entry.id);
  job.row.remove();
  store.remove(job.entry.id).catch(() => {}); // what could not be stored need not be removed
}

// The queue

function add(found) {
  const wanted = found.filter((each) => !isClutter(each));
  const skipped = found.length - wanted.length;
  const why = "such as pictures and notes, that cannot hold music";
  tell("passed-over", skipped ? `Passed over ${counted(skipped, "file")}, ${why}.` : "");
  const byName = new Map([...jobs.values()].map((job) => [job.entry.name, job]));
  for (const { file, name } of wanted.sort((a, b) => collator.compare(a.name, b.name))) {
    // A file that was not checked takes its old line when it is added again. Namesakes get numbers.
    const isItsLine = ({ state, size }) => size === file.size && UNCHECKED.includes(state);
    let [unique, number] = [name, 1];
    while (byName.has(unique) && !isItsLine(byName.get(unique).entry)) unique = `${name} (${++number})`;
    const id = Math.max(lastId + 1, Date.now() * 1000); // in order, and unlike another tab's
    const job = byName.get(unique) ?? list({ id, name: unique, size: file.size, state: "waiting" });
    byName.set(unique, Object.assign(job, { file }));
    settle(job, "waiting");
  }
  if (wanted.length && openId) visit(null);
  advance();
}

function advance() {
  const free = isHeld ? 0 : AT_ONCE - inState("sending", "searching").length;
  for (const job of inState("waiting").slice(0, Math.max(free, 0))) check(job).finally(advance);
  drawTally();
}

async function check(job) {
  const { signal } = (job.abort = new AbortController());
  const onProgress = (share) => {
    if (signal.aborted) return;
    job.share = share;
    job.entry = { ...job.entry, state: share < 1 ? "sending" : "searching", message: "" };
    draw(job);
  };
  onProgress(0);
  try {
    await checkFile(job.file);
    signal.throwIfAborted();
    const { report, ...answer } = await service.check(job.file, job.entry.name, { signal, onProgress });
    job.file = null;
    tell("trouble", "");
    await settle(job, "done", { answer, report });
  } catch (error) {
    if (error.retrySeconds) {
      job.entry.message = "The service is busy. This file will be sent again by itself.";
      draw(job);
      await new Promise((resolve) => setTimeout(resolve, 1000 * error.retrySeconds));
    }
    if (signal.aborted) return;
    if (error.status === 401) askForToken();
    if (error.status === 401 || error.retrySeconds) settle(job, "waiting");
    else settle(job, "failed", { message: error.message });
  }
}

async function checkFile(file) {
  const maxBytes = Number(element("desk").dataset.maxBytes);
  if (file.size > maxBytes) throw new Error(`The file is larger than the limit of ${maxBytes / 1e6} MB.`);
  // Otherwise a file that has gone would look like a service that has.
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error("The file can no longer be read. It may have been moved or changed.");
  });
}

function cancel(job) {
  if (!job.file) return; // its answer has come, and is being stored
  job.abort?.abort();
  settle(job, "cancelled");
}

// The token

function askForToken() {
  isHeld = true;
  tell("unlock-why", service.token ? "That token was not accepted." : "A token is needed.");
  element("unlock").hidden = false;
  element("token").focus();
  element("token").select();
}

async function connect() {
  try {
    const { tracks, seconds } = await service.info();
    const length = seconds < 7200 ? counted(Math.ceil(seconds / 60), "minute") : counted(Math.round(seconds / 3600), "hour");
    element("holdings").textContent = tracks
      ? `The catalogue holds ${counted(tracks, "track")}, ${length} of audio in all.`
      : "The catalogue is empty, so nothing can match yet.";
    tell("trouble", "");
  } catch (error) {
    if (error.status === 401) return askForToken();
    tell("trouble", error.message);
  }
  isHeld = false;
  element("unlock").hidden = true;
  advance();
}

// Reports and downloads

const reportOf = async (job) => job.unsavedReport ?? store.report(job.entry.id);

function visit(id) {
  history.pushState(null, "", id ? `?file=${id}` : location.pathname);
  showAddress();
}

// The report is adopted, and not framed, so that it scrolls and prints as a part of this page.
async function showAddress() {
  const job = jobs.get(Number(new URLSearchParams(location.search).get("file")));
  const [left, id] = [jobs.get(openId), job?.entry.answer ? job.entry.id : null];
  if (id === openId) return;
  openId = id;
  const text = id && (await reportOf(job));
  if (id !== openId) return;
  for (const player of document.querySelectorAll("audio")) player.pause();
  const report = new DOMParser().parseFromString(text ?? "", "text/html");
  const parts = [...report.querySelectorAll("main > *")];
  element("report").replaceChildren(...parts.map((part) => document.importNode(part, true)));
  document.querySelector(".made").textContent = report.querySelector(".made")?.textContent;
  [element("desk").hidden, element("reading").hidden] = [Boolean(id), !id];
  tell("open-name", id ? job.entry.name : "");
  document.title = `${id ? job.entry.name : "Check files"} · Shingle`;
  if (id) scrollTo(0, 0);
  (id ? element("reading").querySelector("a") : left?.row.querySelector(".name"))?.focus();
}

function download(blob, suffix) {
  const name = `${openId ? jobs.get(openId).entry.name.replaceAll("/", " ") : "all files"} ${suffix}`;
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// Files that were not checked are sent too, so that the sheet can say so.
async function saveSheet(format) {
  const unchecked = ({ name, message }) => ({
    result: { query: name, error: message?.replace(/\.$/, "") || "it was not checked" },
    timecode: {},
  });
  const entries = (openId ? [jobs.get(openId)] : [...jobs.values()]).map((job) => job.entry);
  const suffix = { csv: "matches.csv", cuesheet: "cue sheet.csv", "cuesheet-html": "cue sheet.html" };
  try {
    const checked = entries.map((entry) => entry.answer?.checked ?? unchecked(entry));
    download(await service.sheet(format, checked), suffix[format]);
    tell("trouble", "");
  } catch (error) {
    if (error.status === 401) askForToken();
    else tell("trouble", `The sheet could not be made. ${error.message}`);
  }
}

// Events

function onJobs(selector, jobsOf, act) {
  on("click", selector, (button) => {
    jobsOf(button).forEach((job) => act(job));
    advance();
  });
}
const own = (button) => [jobs.get(Number(button.closest("li").dataset.id))];
const retry = (job) => job.file && settle(job, "waiting");
const allIfSure = () => (confirm("Remove every file and its report from this list?") ? [...jobs.values()] : []);
onJobs(".cancel", own, cancel);
onJobs(".retry", own, retry);
onJobs(".remove", own, forget);
onJobs("#cancel-all", () => inState(...PENDING), cancel);
onJobs("#retry-all", () => inState("failed"), retry);
onJobs("#clear", allIfSure, forget);

on("click", "[data-opens]", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return; // a new tab finds it in the store
  event.preventDefault();
  visit(link.dataset.opens);
});
on("click", "[data-saves]", (button) => saveSheet(button.dataset.saves));
on("click", "#save-report", async () => {
  download(new Blob([await reportOf(jobs.get(openId))], { type: "text/html" }), "report.html");
});
on("click", "[data-picks]", (button) => element(button.dataset.picks).click());
on("submit", "#unlock", (_, event) => {
  event.preventDefault();
  service.useToken(element("token").value);
  connect();
});

const restored = (async () => {
  for (const entry of await store.entries().catch(() => [])) {
    list(PENDING.includes(entry.state) ? { ...entry, state: "failed", message: INTERRUPTED } : entry);
  }
  drawTally();
  showAddress();
  connect();
})();

async function receive(files) {
  try {
    await restored;
    add(await files);
  } catch (error) {
    tell("trouble", `Those files could not be read. ${error.message}`);
  }
}
on("change", "[type=file]", (picker) => {
  receive(chosenFiles(picker));
  picker.value = ""; // or choosing the same file again would do nothing
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") receive(droppedFiles(event.dataTransfer));
  });
}
addEventListener("popstate", showAddress);
addEventListener("beforeunload", (event) => inState(...PENDING).length && event.preventDefault());
