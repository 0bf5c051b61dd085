const paths = {
  inbox: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5',
  runs: 'M4 6l6 6-6 6M13 18h7',
  machines: 'M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01',
  rules: 'M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6zM9 12l2 2 4-4',
  audit: 'M6 3h9l4 4v14H6zM10 12h5M10 16h5M10 8h1',
  box: 'M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9',
  check: 'M5 12.5l4.5 4.5L19 7.5',
  cross: 'M6 6l12 12M18 6L6 18',
  alert: 'M12 4l9.5 16h-19zM12 10v4M12 17h.01',
  info: 'M12 3a9 9 0 100 18 9 9 0 000-18M12 11v5M12 8h.01',
  search: 'M11 4a7 7 0 100 14 7 7 0 000-14M16 16l5 5',
  back: 'M14 6l-6 6 6 6',
  down: 'M12 5v14M6 13l6 6 6-6',
  play: 'M8 5l11 7-11 7z',
  pause: 'M9 5v14M15 5v14',
};

export function icon(name) {
  const make = tag => document.createElementNS('http://www.w3.org/2000/svg', tag);
  const svg = make('svg');
  svg.setAttribute('viewBox', '0 0 24 24');
  svg.setAttribute('aria-hidden', 'true');
  svg.appendChild(make('path')).setAttribute('d', paths[name]);
  return svg;
}
