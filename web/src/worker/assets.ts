// Downloads the model and the programs that run it, and keeps them in the browser's Cache Storage.

import { STALL_SECONDS } from "../messages";

const CACHE = `whisperlite assets ${new URL("./", location.href).pathname}`;

/** An error whose message is written for the visitor. */
export class DownloadError extends Error {}

/** Fetches files by the names in ASSETS. A file is stored under its checksum, so a new build's
 * file is downloaded, and then replaces the stored one. */
export class Assets {
  readonly warnings = new Set<string>();
  private bytes = 0;
  private total = 0;
  // There is no Cache Storage over plain http, or where the visitor blocks site data.
  private cache: Promise<Cache | undefined> = (async () => caches.open(CACHE))().catch(
    () => undefined,
  );

  constructor(private onProgress: (bytes: number, total: number) => void) {}

  async get(name: string): Promise<Blob> {
    const key = `${name}?sha256=${ASSETS[name].sha256}`;
    const stored = await this.stored(key);
    if (stored) return stored;
    const file = await this.download(name);
    await this.store(key, file).catch(() => {
      this.warnings.add("This browser did not store the model, so each visit will download it.");
    });
    return file;
  }

  /** The stored file of that name from any build. */
  earlier(name: string): Promise<Blob | undefined> {
    return this.stored(name, { ignoreSearch: true });
  }

  private async stored(key: string, options?: CacheQueryOptions): Promise<Blob | undefined> {
    const read = async () => (await (await this.cache)?.match(key, options))?.blob();
    return read().catch(() => undefined);
  }

  private async store(key: string, file: Blob): Promise<void> {
    const cache = await this.cache;
    if (!cache) throw new Error("there is no Cache Storage");
    await cache.delete(key, { ignoreSearch: true }); // first, as there may be no room for both
    await cache.put(key, new Response(file));
  }

  private async download(name: string): Promise<Blob> {
    const expected = ASSETS[name]; // a host that compresses gives no length
    const fail = (cause: string) => new DownloadError(`Could not download ${name}: ${cause}.`);
    const stall = new AbortController();
    let timer = 0;
    const advance = (bytes: number) => {
      clearTimeout(timer);
      timer = setTimeout(() => stall.abort(), STALL_SECONDS * 1000);
      this.bytes += bytes;
      this.onProgress(this.bytes, this.total);
    };

    const chunks: BlobPart[] = [];
    this.total += expected.bytes;
    try {
      advance(0);
      const response = await fetch(name, { cache: "no-store", signal: stall.signal });
      if (!response.ok || !response.body) throw fail(`the host answered ${response.status}`);
      const reader = response.body.getReader();
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
        chunks.push(chunk.value);
        advance(chunk.value.length);
      }
    } catch (error) {
      if (error instanceof DownloadError) throw error;
      if (stall.signal.aborted) throw fail(`it stalled for ${STALL_SECONDS} seconds`);
      throw fail("the connection failed. Check that you are online");
    } finally {
      clearTimeout(timer);
    }

    const file = new Blob(chunks, { type: name.endsWith(".js") ? "text/javascript" : "" });
    if (file.size !== expected.bytes || !(await hasChecksum(file, expected.sha256))) {
      throw fail("it is damaged, or is not the file that this page was built with");
    }
    return file;
  }
}

async function hasChecksum(file: Blob, sha256: string): Promise<boolean> {
  if (!crypto.subtle) return true; // plain http, where nothing is stored either
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  return [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("") === sha256;
}
