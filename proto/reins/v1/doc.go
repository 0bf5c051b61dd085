// Package reinsv1 is the gRPC API of Reins, generated from the .proto files
// beside it with `make generate`.
package reinsv1
