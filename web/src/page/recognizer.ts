// Starts the worker, and turns each way in which it can fail into a report.

import { type Command, type Report, STALL_SECONDS } from "../messages";

const FROM_DISK =
  "This page was opened from disk, where a browser does not let it run the model. " +
  "Serve its folder with a web server, such as `npm start`, and open that address.";

export class Recognizer {
  private worker?: Worker;
  private timer = 0;

  constructor(private receive: (report: Report) => void) {}

  start() {
    const fail = (reason: string) => this.relay({ kind: "failed", reason });
    if (location.protocol === "file:") return fail(FROM_DISK);
    let problem = "Could not download worker.js. Check that you are online.";
    this.worker = new Worker("worker.js");
    this.worker.onerror = () => fail(problem);
    this.worker.onmessage = ({ data }: MessageEvent<Report>) => {
      problem = "The model stopped. This device may have too little free memory.";
      this.relay(data);
    };
    const stalled = `Could not download worker.js: it stalled for ${STALL_SECONDS} seconds.`;
    this.timer = setTimeout(() => fail(stalled), STALL_SECONDS * 1000);
  }

  send(command: Command) {
    this.worker?.postMessage(command);
  }

  private relay(report: Report) {
    clearTimeout(this.timer);
    if (report.kind === "failed") this.worker?.terminate();
    this.receive(report);
  }
}
