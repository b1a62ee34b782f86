"use strict";

const [token, picker, message, save, frame] = ["token", "file", "status", "save", "report"].map(
  (id) => document.getElementById(id),
);

async function report(file) {
  if (file.size > Number(picker.dataset.maxBytes)) throw new Error("the file is too large");
  const headers = { "Content-Type": "application/octet-stream" };
  if (token.value) headers.Authorization = `Bearer ${token.value}`;
  const parameters = new URLSearchParams({ name: file.name });
  const response = await fetch(`report?${parameters}`, { method: "POST", headers, body: file });
  if (!response.ok) throw new Error((await response.json()).error);
  return new Blob([await response.text()], { type: "text/html" });
}

async function examine(file) {
  if (!file || picker.disabled) return;
  picker.disabled = save.hidden = frame.hidden = true;
  message.textContent = `Examining ${file.name}…`;
  try {
    const page = await report(file);
    URL.revokeObjectURL(save.href);
    save.href = frame.src = URL.createObjectURL(page);
    save.download = `${file.name}.html`;
    save.hidden = frame.hidden = false;
    message.textContent = "Done.";
    message.scrollIntoView();
  } catch (error) {
    message.textContent = `${file.name}: ${error.message}`;
  } finally {
    picker.disabled = false;
    picker.value = ""; // or choosing the same file again would do nothing
  }
}

picker.addEventListener("change", () => examine(picker.files[0]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  examine(event.dataTransfer.files[0]);
});
