package rpc

// These are the fields that travel in parcels.
var (
	// StdoutField and StderrField are of ExecStreamResponse, and StdinField of ExecStreamRequest.
	StdoutField, StderrField, StdinField = Field{2}, Field{3}, Field{2, 1}
	// LaneField is the data of LaneRequest and LaneResponse.
	LaneField = Field{3}
)
