// Package pairing is the joining side of pairing, for nodes and remote clients
// alike: codes, and the folder that holds a membership. The private key is made
// in that folder and never leaves it.
package pairing

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/reins/reins/proto/reins/v1"
	"github.com/reins/reins/services/identity"
)

const codePrefix = "reins1_"

// Encode writes a code as one word that needs no quoting.
func Encode(code *pb.JoinCode) (string, error) {
	data, err := proto.Marshal(code)
	return codePrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))), err
}

// Decode reads a code, also one that a terminal or a mail has wrapped.
func Decode(text string) (*pb.JoinCode, error) {
	encoded, ok := strings.CutPrefix(strings.Join(strings.Fields(text), ""), codePrefix)
	if !ok {
		return nil, errors.New("that is not a join code of this version: it starts with " + codePrefix + ", and `reins pair` on the gateway prints one")
	}
	data, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	code, body := &pb.JoinCode{}, len(data)-crc32.Size
	if err != nil || body < 0 || binary.BigEndian.Uint32(data[body:]) != crc32.ChecksumIEEE(data[:body]) || proto.Unmarshal(data[:body], code) != nil {
		return nil, errors.New("the join code is mistyped or cut short: copy all of it again")
	}
	return code, nil
}

// Read decodes an argument, or for "-" a line of input.
func Read(argument string, input io.Reader) (*pb.JoinCode, error) {
	if argument == "-" {
		argument, _ = bufio.NewReader(io.LimitReader(input, 1<<12)).ReadString('\n')
	}
	return Decode(strings.TrimPrefix(argument, "\uFEFF"))
}

// DefaultName is this machine's host name, made fit to be a name.
func DefaultName() string {
	hostname, _ := os.Hostname()
	short, _, _ := strings.Cut(hostname, ".")
	return NameOf(short)
}

// NameOf replaces what a name can't hold.
func NameOf(text string) string {
	return strings.Map(func(char rune) rune {
		if _, err := identity.ParseName("a" + string(char)); err != nil {
			return '-'
		}
		return char
	}, strings.ToLower(fmt.Sprintf("%.64s", text)))
}
