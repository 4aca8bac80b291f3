// Keeps a copy of the page's small files, for when the host cannot be reached. The host is always
// asked first, so that a new build takes effect on the next visit. worker/assets.ts stores the model.

interface ExtendableEvent extends Event {
  waitUntil(work: Promise<unknown>): void;
}
interface FetchEvent extends ExtendableEvent {
  request: Request;
  respondWith(response: Promise<Response>): void;
}
declare function skipWaiting(): Promise<void>;
declare const clients: { claim(): Promise<void> };

const PATIENCE_MS = 3000; // a network that is connected but dead never refuses a request
const FOLDER = new URL("./", location.href).pathname;
const CACHE = `whisperlite page ${FOLDER}`;

async function fetchAndStore(name: string, request: Request | string = name): Promise<Response> {
  const response = await fetch(request, { cache: "no-cache" });
  if (response.ok) {
    // A new Response forgets that it was redirected, which a navigation would refuse.
    const copy = new Response(response.clone().body, response);
    await (await caches.open(CACHE)).put(name, copy).catch(console.warn);
  }
  return response;
}

async function answer(name: string, fromHost: Promise<Response>): Promise<Response> {
  const stored = await caches.match(name, { cacheName: CACHE });
  if (!stored) return fromHost;
  const late = new Promise<undefined>((resolve) => setTimeout(resolve, PATIENCE_MS));
  const response = await Promise.race([fromHost.catch(() => undefined), late]);
  return response && response.status < 500 ? response : stored;
}

addEventListener("install", (event) => {
  const stored = Promise.all(SHELL.map((name) => fetchAndStore(name)));
  (event as ExtendableEvent).waitUntil(stored.then(() => skipWaiting()));
});
addEventListener("activate", (event) => (event as ExtendableEvent).waitUntil(clients.claim()));
addEventListener("fetch", (untyped) => {
  const event = untyped as FetchEvent;
  const { origin, pathname } = new URL(event.request.url);
  const name = pathname.slice(FOLDER.length) || "index.html";
  if (origin !== location.origin || !pathname.startsWith(FOLDER) || !SHELL.includes(name)) return;
  event.respondWith(answer(name, fetchAndStore(name, event.request)));
});
