// Calls to the server. A failure is an Error whose message can be shown.

import { $ } from "./dom.js";

export async function request(method, path, { body, signal } = {}) {
  let response;
  try {
    const sent = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
    response = await fetch(`/api/${path}`, { method, body: sent, signal });
  } catch (error) {
    if (signal?.aborted) throw error;
    // A file that the browser cannot read fails in the same way as a server that has gone.
    if (body instanceof Blob) await request("GET", "choices");
    else $("offline").hidden = false;
    throw new Error(body instanceof Blob ? "the browser cannot read it" : "saldl does not answer");
  }
  if (response.status === 403) $("offline").hidden = false;
  else if (!$("offline").hidden) location.reload(); // It may be a new run, with other files.
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

export const call = async (method, path, body, signal) => (await request(method, path, { body, signal })).json();

export async function picture(path, signal) {
  return createImageBitmap(await (await request("GET", path, { signal })).blob());
}

export const choices = await call("GET", "choices");
