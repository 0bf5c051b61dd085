import { get, post, stream } from './api.js';

// Requests mirrors the approver's queue. Each "change" event has the request that changed, if one did, as its detail.
export class Requests extends EventTarget {
  #pending = new Map();
  // The approver repeats what is pending on each connection. What it leaves out was answered in the meantime.
  #unconfirmed = new Set();
  // An answer's reply can overtake an older event.
  #answered = new Set();
  broken = false;
  loaded = false;

  constructor() {
    super();
    stream(() => 'approvals/events', {
      start: ({ pending }) => {
        this.#unconfirmed = new Set(this.#pending.keys());
        setTimeout(() => this.#unconfirmed.forEach(id => this.#settle(id)), 500);
        this.broken = false;
        this.loaded ||= pending === 0;
        this.#changed();
      },
      request: request => this.#take(request),
      broken: () => {
        this.broken = true;
        this.#changed();
      },
    }, new AbortController().signal, true);
  }

  // waiting is oldest first.
  get waiting() {
    return [...this.#pending.values()];
  }

  async load(id) {
    this.#take(await get(`approvals/${id}`));
  }

  async decide(id, answer) {
    this.#take(await post(`approvals/${id}`, answer));
  }

  #settle(id) {
    this.load(id).catch(error => {
      if (error.status === 404 && this.#pending.has(id)) this.#take({ ...this.#pending.get(id), decision: 'withdrawn', standing: 'is no longer known' });
    });
  }

  #take(request) {
    this.loaded = true;
    this.#unconfirmed.delete(request.id);
    if (request.decision) {
      this.#pending.delete(request.id);
      this.#answered.add(request.id);
    } else if (this.#answered.has(request.id)) {
      return;
    } else {
      this.#pending.set(request.id, request);
    }
    this.#changed(request);
  }

  #changed(detail) {
    this.dispatchEvent(new CustomEvent('change', { detail }));
  }
}
