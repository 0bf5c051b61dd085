import { h } from './dom.js';

// duration words milliseconds in their largest unit.
export function duration(ms) {
  const [size, unit] = [[864e5, 'd'], [36e5, 'h'], [6e4, 'min'], [1e3, 's']].find(([size]) => ms >= size) ?? [1, 'ms'];
  return `${unit === 's' && ms < 1e4 ? (ms / size).toFixed(1) : Math.round(ms / size)} ${unit}`;
}

export function clock(ms) {
  return `${Math.floor(ms / 6e4)}:${String(Math.floor(ms / 1e3) % 60).padStart(2, '0')}`;
}

const wordings = {
  ago: ms => (ms > -6e4 ? 'just now' : `${duration(-ms)} ago`),
  left: ms => `${ms < 6e4 ? '<1 min' : duration(ms)} left`,
};

function refresh(element) {
  element.textContent = wordings[element.dataset.wording](Date.parse(element.dateTime) - Date.now());
  return element;
}

const relative = wording => at => at && refresh(h('time', { datetime: at, title: new Date(at).toLocaleString(), 'data-wording': wording }));

// ago and left make times that keep themselves up to date.
export const ago = relative('ago');
export const left = relative('left');
setInterval(() => document.querySelectorAll('time[data-wording]').forEach(refresh), 15e3);

export function exact(at) {
  // Some locales put a narrow space before AM, which would show as an escape.
  return at && h('time', { datetime: at }, new Date(at).toLocaleString([], { dateStyle: 'medium', timeStyle: 'medium' }).replace(/[\s\p{Cf}]+/gu, ' '));
}
