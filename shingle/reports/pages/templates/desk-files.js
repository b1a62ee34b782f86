"use strict";
// The files that were dropped or chosen, each as {file, name, isFromFolder}.

// Pictures, notes, playlists and hidden files lie beside the music in most folders.
const CLUTTER =
  /^\.|\.(jpe?g|png|gif|bmp|webp|tiff?|pdf|txt|log|nfo|cue|m3u8?|pls|csv|xml|json|html?|docx?|xlsx?|ini|db|md5|sfv)$/i;

const isClutter = ({ file, isFromFolder }) => isFromFolder && CLUTTER.test(file.name);

function chosenFiles(picker) {
  return [...picker.files].map((file) => ({
    file,
    name: file.webkitRelativePath || file.name,
    isFromFolder: Boolean(file.webkitRelativePath),
  }));
}

// The browser empties `transfer` at the first pause, so all is taken from it before any.
async function droppedFiles(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? filesUnder(entry) : [{ file, name: file.name, isFromFolder: false }];
  });
  return (await Promise.all(found)).flat();
}

async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ file, name: entry.fullPath.slice(1), isFromFolder: true }];
  }
  const [reader, children] = [entry.createReader(), []];
  for (;;) {
    // A reader gives a large folder in several helpings.
    const more = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!more.length) return (await Promise.all(children.map(filesUnder))).flat();
    children.push(...more);
  }
}
