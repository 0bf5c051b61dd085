package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"sync"
)

// keptEnd is how much is kept of each end of a stream.
const keptEnd = 128 << 10

// Output is one stream of a command. Text and Tail have CutBytes missing between them.
type Output struct {
	Text     string `json:"text"`
	CutBytes int64  `json:"cutBytes,omitempty"`
	Tail     string `json:"tail,omitempty"`
	// These two cover the whole stream.
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// Capture keeps the ends of what is written to it, and a digest of all. It is safe for concurrent use.
type Capture struct {
	mu         sync.Mutex
	head, tail []byte
	total      int64
	digest     hash.Hash
}

// NewCapture returns an empty capture.
func NewCapture() *Capture { return &Capture{digest: sha256.New()} }

func (c *Capture) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.digest.Write(data)
	c.total += int64(len(data))
	fits := min(len(data), keptEnd-len(c.head))
	c.head, c.tail = append(c.head, data[:fits]...), append(c.tail, lastBytes(data[fits:])...)
	if len(c.tail) > 2*keptEnd {
		c.tail = append(c.tail[:0], lastBytes(c.tail)...)
	}
	return len(data), nil
}

func lastBytes(data []byte) []byte { return data[max(0, len(data)-keptEnd):] }

// Output returns what has been written so far.
func (c *Capture) Output() Output {
	c.mu.Lock()
	defer c.mu.Unlock()
	out := Output{Text: string(c.head), Tail: string(lastBytes(c.tail)), Bytes: c.total, SHA256: hex.EncodeToString(c.digest.Sum(nil))}
	if out.CutBytes = c.total - int64(out.kept()); out.CutBytes == 0 {
		out.Text, out.Tail = out.Text+out.Tail, ""
	}
	return out
}

func (o Output) kept() int { return len(o.Text) + len(o.Tail) }

// withoutText keeps only the size and the digest.
func (o Output) withoutText() Output {
	return Output{CutBytes: o.Bytes, Bytes: o.Bytes, SHA256: o.SHA256}
}
