// The pending requests. A tap or a key must reach only the request that it was aimed at, so new ones go last,
// an answered one keeps its place and height, and one that has just appeared or moved ignores answers for a moment.
import { fill, h } from '../lib/dom.js';
import { icon } from '../lib/icons.js';
import { busy, button, code, empty, heading, note, sentence, toast } from '../lib/parts.js';
import { allowWithRule, denyWithReason, requestBody } from './request.js';

const reactionMs = 600;

class Card {
  element = h('article.card.request', { tabindex: 0 });
  #footer = h('footer');
  #timer;

  constructor(request, me, requests) {
    Object.assign(this, { me, requests });
    this.element.dataset.id = request.id;
    this.element.ariaLabel = `Request ${request.id}`;
    this.show(request);
    this.hold();
  }

  get waiting() {
    return !this.request.decision;
  }

  // place is where its buttons are on the page.
  get place() {
    return Math.round(this.#footer.getBoundingClientRect().top + scrollY);
  }

  hold() {
    clearTimeout(this.#timer);
    this.#setHeld(true);
    this.#timer = setTimeout(() => this.#setHeld(false), reactionMs);
  }

  #setHeld(held) {
    this.held = held;
    this.#footer.querySelectorAll('button').forEach(control => { control.ariaDisabled = held ? 'true' : null; });
  }

  show(request) {
    const before = this.request;
    // Each connection repeats what is pending, and a large request comes in brief.
    if (before && !request.decision && request.partial && !before.partial) request = { ...before, notes: request.notes, cannotAllow: request.cannotAllow };
    if (JSON.stringify(request) === JSON.stringify(before)) return;
    const focused = this.element.contains(document.activeElement);
    this.request = request;
    if (before) this.#footer.style.minHeight = `${this.#footer.getBoundingClientRect().height}px`;
    if (!before || this.waiting) fill(this.element, requestBody(request), this.#footer);
    fill(this.#footer, this.waiting ? this.#answers() : this.#outcome());
    this.element.classList.toggle('answered', !this.waiting);
    if (!this.waiting) this.element.querySelector('header time')?.remove();
    if (focused) this.element.focus({ preventScroll: true });
    this.hold();
  }

  #answers() {
    const { request, requests } = this;
    const decide = answer => requests.decide(request.id, answer);
    const answer = (classes, label, key, work) => h(`button.${classes}`, {
      'aria-keyshortcuts': key, onclick: event => this.held || busy(event.currentTarget, work),
    }, label);
    if (request.partial) return [note('info', 'This request is large, and only its start is shown.'), answer('primary', 'Show all of it', null, () => requests.load(request.id))];
    if (!this.me.may.decide) return h('small', 'Waiting for an approver.');
    const mayAllow = !request.cannotAllow;
    return [
      h('div.others',
        answer('quiet', 'Deny with reason', 'r', () => denyWithReason(request, decide)),
        mayAllow && !request.offers && h('small', 'No rule can be stored'),
        mayAllow && request.offers && [
          answer('quiet', 'For a while', 'w', () => allowWithRule(request, decide, true)),
          answer('quiet', 'Always', 'l', () => allowWithRule(request, decide, false))]),
      !mayAllow && h('small.refusal', `${sentence(request.cannotAllow)}.`),
      answer('danger', 'Deny', 'd', () => decide({ decision: 'deny' })),
      mayAllow && answer('primary', 'Allow once', 'a', () => decide({ decision: 'allow-once' })),
    ];
  }

  #outcome() {
    const { decision, standing, runId } = this.request;
    const allowed = decision.startsWith('allow');
    return [
      h('div.outcome', { role: 'status' }, note(allowed ? 'good' : decision === 'deny' ? 'bad' : 'warn', h('span.clamp', sentence(standing.replace(/^was /, ''))))),
      h('a.button', { href: `#/runs/${runId}`, 'aria-keyshortcuts': 'o' }, allowed ? 'View output' : 'View run'),
    ];
  }
}

export default function inbox({ me, requests, id, signal }) {
  const cards = new Map();
  const list = h('div.stack');
  const status = h('p', { role: 'status' });
  const nothing = empty('check', 'Nothing is waiting', ['A command that needs a person shows here at once. To see one, run ', code('reins exec --ask always -- date'), '.']);
  const clear = button('quiet', 'Clear answered', clearAnswered);
  const jump = button('primary.jump', '', () => {
    const next = firstBelow();
    next?.hold();
    next?.element.scrollIntoView();
    next?.element.focus({ preventScroll: true });
  });
  const keys = h('p.keys', h('small', [['j', 'next'], ['k', 'previous'], ['a', 'allow once'], ['w', 'for a while'], ['l', 'always'], ['d', 'deny'], ['r', 'with reason'], ['o', 'output']]
    .map(([key, does]) => h('span', h('kbd', key), ` ${does}`))));
  const page = h('div.inbox', heading('Inbox', null, status, clear), list, nothing, keys, jump);

  const all = () => [...cards.values()];
  const holdAll = () => cards.forEach(card => card.hold());
  const below = () => all().filter(card => card.waiting && card.element.getBoundingClientRect().top > innerHeight - 120);
  const firstBelow = () => below()[0];

  function clearAnswered() {
    for (const card of all().filter(card => !card.waiting)) {
      card.element.remove();
      cards.delete(card.request.id);
    }
    holdAll();
    summarize();
  }

  // With nothing to answer in sight, say that there is more.
  function offerJump() {
    const inSight = all().some(card => {
      const { top, bottom } = card.element.getBoundingClientRect();
      return card.waiting && bottom > 0 && top <= innerHeight - 120;
    });
    const count = below().length;
    fill(jump, icon('down'), `${count} waiting`).hidden = inSight || count === 0;
  }

  function summarize() {
    const waiting = requests.waiting.length;
    fill(status, h('small', !requests.loaded ? 'Loading…' : waiting > 0 && `${waiting} waiting`));
    nothing.hidden = !requests.loaded || cards.size > 0;
    keys.hidden = cards.size === 0 || !me.may.decide;
    clear.hidden = all().every(card => card.waiting);
  }

  function take(request) {
    if (cards.has(request.id)) {
      cards.get(request.id).show(request);
    } else if (!request.decision || request.id === id) {
      const card = new Card(request, me, requests);
      cards.set(request.id, card);
      list.append(card.element);
      sizes.observe(card.element);
      if (request.id === id) requestAnimationFrame(() => card.element.focus());
    }
  }

  const sizes = new ResizeObserver(() => {
    for (const card of cards.values()) {
      if (card.lastPlace !== card.place) card.hold();
      card.lastPlace = card.place;
    }
    offerJump();
  });
  sizes.observe(page);
  signal.addEventListener('abort', () => sizes.disconnect());

  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog')) return;
    const current = event.target.closest('article.request');
    const move = { j: current ? current.nextElementSibling : all().find(card => card.waiting)?.element, k: current?.previousElementSibling }[event.key];
    const control = !event.repeat && [...current?.querySelectorAll('[aria-keyshortcuts]') ?? []].find(control => control.ariaKeyShortcuts === event.key);
    if (!move && !control) return;
    event.preventDefault();
    move ? move.focus() : control.click();
  }

  requests.addEventListener('change', ({ detail }) => {
    if (detail) take(detail);
    summarize();
    if (detail?.decision) offerJump();
  }, { signal });
  document.addEventListener('keydown', onKey, { signal });
  document.addEventListener('scroll', offerJump, { signal });
  // The second half of a double tap on a dialog's button would land on what was behind it.
  document.addEventListener('dialogclosing', holdAll, { signal });
  document.addEventListener('visibilitychange', () => document.hidden || holdAll(), { signal });

  jump.hidden = true;
  requests.waiting.forEach(take);
  summarize();
  if (id && !cards.has(id)) requests.load(id).catch(error => toast('bad', error.message));
  return page;
}
