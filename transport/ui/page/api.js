const STORED = "troupe-admin-token";
const PATIENCE_MS = 15000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem(STORED),
  set: (text) => sessionStorage.setItem(STORED, text),
  forget: () => sessionStorage.removeItem(STORED),
};

/** Returns the response of the admin API, or throws a `Refusal`. */
export async function call(path, options) {
  const headers = { Authorization: `Bearer ${token.get()}` };
  const response = await fetch(`/admin/v1/${path}`, { headers, cache: "no-store", ...options });
  if (!response.ok) {
    const body = await response.json().catch(() => null);
    throw new Refusal(response.status, body?.error?.message ?? `HTTP ${response.status}`);
  }
  return response;
}

export async function read(path) {
  return (await call(path, { signal: AbortSignal.timeout(PATIENCE_MS) })).json();
}

/** Yields the data of each server-sent event, up to `[DONE]`. */
export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data:"))) {
      const data = line.slice("data:".length).trim();
      if (data === "[DONE]") {
        return;
      }
      yield JSON.parse(data);
    }
  }
  throw new Error("The answer was cut off.");
}
