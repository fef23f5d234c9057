// Paths are relative, so that the console also works under a proxy's prefix.

export const address = (path) => new URL(path, location.origin + location.pathname).href;

/** Return the JSON answer, or throw an Error whose message a person can act on, with any refusals in `refused`. */
export async function ask(path, options = {}) {
  let response, body;
  try {
    response = await fetch(address(path), options);
    body = await response.json();
  } catch {
    throw new Error(response?.ok === false ? `The server answered ${response.status}.` : "cdrisk cannot be reached.");
  }
  if (response.ok) return body;
  const message = response.status === 401 ? "You are signed out: reload the page." : body.detail;
  throw Object.assign(new Error(message), { refused: body.refused });
}
