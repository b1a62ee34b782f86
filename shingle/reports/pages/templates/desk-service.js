"use strict";
// Requests to the service. Every failure becomes a `Refusal` that says what to do about it.

class Refusal extends Error {
  constructor(message, { status = 0, retrySeconds = null } = {}) {
    super(message);
    Object.assign(this, { status, retrySeconds });
  }
}

const UNREACHABLE = "The service cannot be reached. Check that it is running, and try again.";

const service = {
  token: sessionStorage.getItem("shingle-token") ?? "",

  useToken(token) {
    this.token = token.trim();
    sessionStorage.setItem("shingle-token", this.token);
  },

  async info() {
    return parsed(await request("GET", "info"));
  },

  async check(file, name, watchers) {
    const url = `check?${new URLSearchParams({ name })}`;
    return parsed(await request("POST", url, file, "application/octet-stream", watchers));
  },

  sheet(format, checked) {
    return request("POST", `export?format=${format}`, JSON.stringify(checked), "application/json");
  },
};

// The answer as a blob. It is no `fetch`, because that cannot tell how much has been uploaded.
async function request(method, url, body, type, { signal, onProgress } = {}) {
  if (/[^!-~]/.test(service.token)) throw new Refusal("No token looks so.", { status: 401 });
  const xhr = new XMLHttpRequest();
  xhr.open(method, url);
  xhr.responseType = "blob";
  if (type) xhr.setRequestHeader("Content-Type", type);
  if (service.token) xhr.setRequestHeader("Authorization", `Bearer ${service.token}`);
  xhr.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
  signal?.addEventListener("abort", () => xhr.abort());
  await new Promise((resolve) => {
    xhr.onloadend = resolve;
    xhr.send(body);
  });
  if (xhr.status === 200) return xhr.response;
  throw await refusalOf(xhr);
}

async function refusalOf(xhr) {
  const { status } = xhr;
  if (!status) return new Refusal(UNREACHABLE);
  // The service gives its reason in JSON; a proxy in front of it sends a page of its own.
  const reason = await parsed(xhr.response).then((answer) => answer?.error, () => null);
  if (typeof reason === "string") {
    const retrySeconds = status === 503 ? Number(xhr.getResponseHeader("Retry-After")) || 1 : null;
    return new Refusal(`${reason[0].toUpperCase()}${reason.slice(1)}.`, { status, retrySeconds });
  }
  const advice =
    status === 413
      ? "The file is too large for the server in front of the service"
      : "The service did not answer. It may be stopped or restarting, so try again in a moment";
  return new Refusal(`${advice} (HTTP ${status}).`);
}

async function parsed(blob) {
  try {
    return JSON.parse(await blob.text());
  } catch {
    throw new Refusal("Something other than the service answered. Reload this page.");
  }
}
