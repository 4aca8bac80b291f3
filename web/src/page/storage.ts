// JSON values in local storage. It is synchronous, so an edit survives a reload that follows at once.

const PREFIX = `whisperlite ${new URL("./", location.href).pathname} `;

/** The values whose keys begin with `start`, in the order of their keys. */
export function readAll<T>(start: string): T[] {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + start));
    return keys.sort().map((key) => JSON.parse(localStorage[key]));
  } catch {
    return []; // the visitor blocks site data
  }
}

/** Stores a value, or removes it if it is undefined. Returns false if storage is full or blocked. */
export function write(key: string, value: unknown): boolean {
  try {
    if (value === undefined) localStorage.removeItem(PREFIX + key);
    else localStorage.setItem(PREFIX + key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

/** Calls back when another tab writes a key that begins with `start`, with the rest of that key. */
export function watch<T>(start: string, changed: (rest: string, value?: T) => void): void {
  addEventListener("storage", ({ key, newValue }) => {
    if (!key?.startsWith(PREFIX + start)) return;
    changed(key.slice((PREFIX + start).length), newValue ? JSON.parse(newValue) : undefined);
  });
}
