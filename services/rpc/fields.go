package rpc

// These are the fields that travel in parcels.
var (
	StdoutField = Field{2}    // of ExecStreamResponse
	StderrField = Field{3}    // of ExecStreamResponse
	StdinField  = Field{2, 1} // of ExecStreamRequest
	LaneField   = Field{3}    // of LaneRequest and LaneResponse
)
