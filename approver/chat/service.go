package chat

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Account is what it takes to act as a bot.
type Account struct {
	// APIURL is "" for the service's own.
	APIURL          string
	Token, AppToken string
}

// Place is where messages go.
type Place struct{ To, Thread string }

// Service is one bot's access to a chat service. It sends each call once: retries are up to
// its caller, which also takes the tokens out of its errors. It is safe for concurrent use.
type Service interface {
	// Listen passes people's answers on, until ctx ends or the connection does.
	Listen(ctx context.Context, inbox Inbox) error
	// Fits reports whether the service can show all of a message.
	Fits(message Message) bool
	// Post returns the service's id for the new message.
	Post(ctx context.Context, place Place, message Message) (ref string, err error)
	Update(ctx context.Context, place Place, ref string, message Message) error
	// Find looks for the message of a Post that may have arrived although it failed. It returns "" if there is none, or no telling.
	Find(ctx context.Context, place Place, message Message) (ref string, err error)
}

// Inbox takes what a Service hears.
type Inbox interface {
	// Answer takes the words after /approve, from the account with that id. The reply is for its owner, as literal text.
	Answer(ctx context.Context, sender, words string) (reply string, taken bool)
	// Report says what is wrong with the connection, or with nil that it works.
	Report(err error)
}

// Verifier is a Service whose answers come as signed HTTP requests.
type Verifier interface {
	// Verify fails with ErrUnsigned unless the request has a fresh signature by this bot.
	Verify(header http.Header, body []byte) (Callback, error)
}

// Callback is an answer that came over HTTP.
type Callback struct {
	// ID is signed, and good for one use.
	ID            string
	Sender, Words string
}

var (
	// ErrGone is Update's error for a message that someone deleted, or that can no longer be edited.
	ErrGone = errors.New("the message can no longer be edited")
	// ErrUnsigned marks a callback that anyone could have sent.
	ErrUnsigned = errors.New("the signature is not valid")
)

// RetryAfter is the error of a service that wants to be left alone for that long.
type RetryAfter time.Duration

func (r RetryAfter) Error() string {
	return fmt.Sprintf("the service asks to wait for %s", time.Duration(r))
}
