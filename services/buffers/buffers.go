// Package buffers lends memory for bytes in transit, so that a flood makes no
// garbage. Unlike gRPC's own pool it clears nothing, and wastes at most half.
package buffers

import (
	"math/bits"
	"sync"
)

// Buffers of 2^smallest to 2^largest bytes are kept.
const smallest, largest = 11, 21

var pools [largest + 1]sync.Pool

// Pool is all the process's buffers, as gRPC's mem.BufferPool.
type Pool struct{}

// Get is like the function.
func (Pool) Get(length int) *[]byte {
	class := bits.Len(uint(max(length, 1) - 1))
	if class < smallest || class > largest {
		return new(make([]byte, length))
	}
	buffer, _ := pools[class].Get().(*[]byte)
	if buffer == nil {
		return new(make([]byte, length, 1<<class))
	}
	*buffer = (*buffer)[:length]
	return buffer
}

// Put is like the function.
func (Pool) Put(buffer *[]byte) {
	if class := bits.Len(uint(cap(*buffer))) - 1; class >= smallest && class <= largest && cap(*buffer) == 1<<class {
		pools[class].Put(buffer)
	}
}

// Get returns a buffer that may hold anything, so all of it must be written before it is read. It need not be put back.
func Get(length int) []byte { return *Pool{}.Get(length) }

// Put takes a buffer to which nothing else refers.
func Put(buffer []byte) { Pool{}.Put(&buffer) }
