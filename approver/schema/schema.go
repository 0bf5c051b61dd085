// Package schema holds the approver's database migrations. Times are Unix milliseconds.
package schema

import "embed"

// Migrations are applied in order at start.
//
//go:embed *.sql
var Migrations embed.FS
