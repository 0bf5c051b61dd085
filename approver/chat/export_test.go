package chat

// These let a test use the adapters, which import this package.
var (
	Asking    = asking
	Ended     = ended
	Summarize = summarize
)
