// The choice of language and task, which the browser remembers.

import { element, languageName } from "./dom";
import * as storage from "./storage";

const KEY = "settings";
const SCRIPTS = { "zh-CN": "Chinese, simplified", "zh-TW": "Chinese, traditional" };

export class Settings {
  private language = element<HTMLSelectElement>("language");
  private translate = element<HTMLInputElement>("translate");

  constructor() {
    const choices = LANGUAGES.map((code) => new Option(languageName(code), code));
    if (LANGUAGES.includes("zh")) {
      choices.push(...Object.entries(SCRIPTS).map(([locale, name]) => new Option(name, locale)));
    }
    this.language.append(...choices.sort((a, b) => a.text.localeCompare(b.text)));
    element("settings").hidden = !choices.length;
    element("settings").onchange = () => storage.write(KEY, this.options);

    const [stored] = storage.readAll<Settings["options"]>(KEY);
    if (!stored || !choices.length) return;
    if (choices.some(({ value }) => value === stored.language))
      this.language.value = stored.language;
    this.translate.checked = stored.translate;
  }

  get options() {
    return { language: this.language.value, translate: this.translate.checked };
  }

  /** For a model that cannot be asked for a script. */
  dropLocales() {
    if (this.language.value in SCRIPTS) this.language.value = "zh";
    for (const option of [...this.language.options]) if (option.value in SCRIPTS) option.remove();
  }

  /** A running job keeps the options that it started with. */
  lock(locked: boolean) {
    this.language.disabled = this.translate.disabled = locked;
  }
}
