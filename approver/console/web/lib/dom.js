// The only way in which text reaches the page. It never becomes markup, and none of it is invisible.

// The same characters as runview.IsVisible refuses, but for newlines and tabs.
const invisible = /([^\p{L}\p{M}\p{N}\p{P}\p{S} \n\t]+|[\p{Default_Ignorable_Code_Point}\u2800]+)/u;

function escape(chars) {
  return Array.from(chars, char => {
    const code = char.codePointAt(0);
    const [mark, digits] = code < 0x80 ? ['x', 2] : code > 0xffff ? ['U', 8] : ['u', 4];
    return `\\${mark}${code.toString(16).padStart(digits, '0')}`;
  }).join('');
}

// nodes turns strings, elements and lists of them into a fragment. False, null and undefined are left out.
export function nodes(...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) {
      fragment.append(child);
    } else if (child || child === 0) {
      String(child).split(invisible).forEach((part, i) => fragment.append(i % 2 ? h('span.escape', escape(part)) : part));
    }
  }
  return fragment;
}

// h makes an element from "tag.class.class", optional attributes, and children. An attribute "onx" listens for x.
export function h(name, ...children) {
  const [tag, ...classes] = name.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith('on')) {
      element.addEventListener(key.slice(2), value);
    } else if (value !== false && value != null) {
      element.setAttribute(key, value === true ? '' : value);
    }
  }
  element.append(nodes(children));
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(nodes(children));
  return element;
}

// update is fill for a plain div. What has not changed keeps its focus, selection and listeners, so it must show what those act on.
export function update(box, ...children) {
  const fresh = h('div', children);
  if (!fresh.isEqualNode(box)) box.replaceChildren(...fresh.childNodes);
}
