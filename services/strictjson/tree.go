package strictjson

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf16"
)

// Document is a JSON5 file that is being edited. Changes are noted on its nodes, which go on
// describing the original text, and Bytes applies them. All other bytes stay as they were.
type Document struct {
	Root *Node

	text  []byte // UTF-8, without the byte order mark
	bom   bool
	order binary.ByteOrder // set for UTF-16
}

// Node is a value in a Document.
type Node struct {
	Key   string  // its key, in an object
	Items []*Node // those of a list or an object

	raw              []byte
	kind             kind
	start, open, end int // of its key if it has one; of the value; after the value
	comma            int // the offset of the comma after it, or 0

	removed     bool
	replacement any
	added       []member
}

type member struct {
	key   string
	value any
}

// Edit opens what DecodeFile can read.
func Edit(data []byte) (*Document, error) {
	text, err := toUTF8(data)
	if err != nil {
		return nil, err
	}
	d := &Document{text: text, bom: bytes.HasPrefix(data, []byte(utf8BOM)), order: utf16Order(data)}
	s := scanner{data: text, json5: true}
	if d.Root, err = s.node(); err != nil {
		return nil, err
	}
	return d, s.finish()
}

// node consumes a value.
func (s *scanner) node() (*Node, error) {
	k, err := s.next()
	if err != nil {
		return nil, err
	}
	n := &Node{kind: k, start: s.pos, open: s.pos}
	switch k {
	case kindObject:
		err = s.items('}', func() error { return s.item(n) })
	case kindList:
		err = s.items(']', func() error { return s.item(n) })
	default:
		err = s.skip()
	}
	n.end, n.raw = s.pos, s.data[n.open:s.pos]
	return n, err
}

// item consumes one item of parent, up to its comma.
func (s *scanner) item(parent *Node) (err error) {
	start, key := s.pos, ""
	if parent.kind == kindObject {
		if key, err = s.key(tolerant); err != nil {
			return err
		}
	}
	n, err := s.node()
	if err != nil {
		return err
	}
	n.Key, n.start = key, start
	parent.Items = append(parent.Items, n)
	if err = s.space(); s.peek() == ',' {
		n.comma = s.pos
	}
	return err
}

// Get returns an object's value for key, or nil if it is absent or null. n may be nil.
func (n *Node) Get(key string) *Node {
	if item := n.find(key); item != nil && item.kind != kindNull {
		return item
	}
	return nil
}

func (n *Node) find(key string) *Node {
	if n.IsObject() {
		if i := slices.IndexFunc(n.Items, func(item *Node) bool { return item.Key == key }); i >= 0 {
			return n.Items[i]
		}
	}
	return nil
}

// IsObject reports whether n is an object. n may be nil.
func (n *Node) IsObject() bool { return n != nil && n.kind == kindObject }

// Decode is DecodeFile for one value.
func (n *Node) Decode(into any) error { return DecodeFile(n.raw, into) }

// Remove takes n out of its list or object. Comments around it stay.
func (n *Node) Remove() { n.removed = true }

// Replace puts value, as encoding/json writes it and on one line, in the place of n.
func (n *Node) Replace(value any) { n.replacement = value }

// Append adds value to the end of a list.
func (n *Node) Append(value any) { n.added = append(n.added, member{value: value}) }

// Set replaces an object's value for key, or adds it at the end.
func (n *Node) Set(key string, value any) {
	if item := n.find(key); item != nil {
		item.Replace(value)
		return
	}
	n.added = append(slices.DeleteFunc(n.added, func(m member) bool { return m.key == key }), member{key, value})
}

// Bytes returns the edited file, in its own encoding.
func (d *Document) Bytes() ([]byte, error) {
	text, err := splice(d.text, d.Root)
	if err != nil {
		return nil, err
	}
	if d.bom || d.order != nil {
		text = append([]byte(utf8BOM), text...)
	}
	if d.order != nil {
		return binary.Append(nil, d.order, utf16.Encode(bytes.Runes(text)))
	}
	return text, nil
}
