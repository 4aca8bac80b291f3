// Constants that build.mjs sets.

/** The codes of the model's languages. An English-only model has none. */
declare const LANGUAGES: string[];
/** The large files that the worker downloads and stores, by name. */
declare const ASSETS: Record<string, { bytes: number; sha256: string }>;
/** The small files that the service worker stores. */
declare const SHELL: string[];
