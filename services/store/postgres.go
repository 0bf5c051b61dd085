package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"google.golang.org/grpc/status"

	"github.com/reins/reins/services/pause"
	"github.com/reins/reins/services/rpc"
)

const (
	maxPostgresReaders = 12
	connectTimeout     = 5 * time.Second
	// writeTimeout bounds the wait for a server that neither answers nor hangs up.
	writeTimeout = 15 * time.Second

	hasPostgresTable = `SELECT to_regclass($1) IS NOT NULL`
)

// Postgres says where a service's tables are, and who this replica is.
type Postgres struct {
	URL string
	// Schema holds the service's tables, and is made if need be.
	Schema     string
	Migrations fs.FS
	// Address is where the other replicas reach this one. With none, there may be no others.
	Address string
	// Silence is how long a replica may stall before the others take over its work.
	Silence time.Duration
	// Certain fences the replica after a write that is InDoubt, for a service whose memory must match its tables.
	Certain bool
	// IfEmpty, if set, is the error for a schema without tables, which are then not made.
	IfEmpty error
	Log     hclog.Logger
}

// lockKey names an advisory lock. Those are shared by a database's schemas.
func (p Postgres) lockKey(name string) int64 {
	hash := fnv.New64a()
	fmt.Fprint(hash, p.Schema, " ", name)
	return int64(hash.Sum64())
}

func (p Postgres) connConfig() (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(p.URL)
	if err != nil {
		// The library's error quotes the URL, and can't always find the password in a broken one.
		return nil, errors.New("the database's URL is not of the form postgres://USER:PASSWORD@HOST:PORT/NAME?OPTIONS, or names a file that is missing")
	}
	if host, exposed := mayDowngrade(&config.Config); exposed {
		return nil, fmt.Errorf("the database's URL would let anyone on the way to %s turn off TLS: add sslmode=verify-full to it, or sslmode=disable on a network that you trust", host)
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.ValidateConnect == nil {
		// After a failover the name may lead to a standby for a while, which would grant the lock and refuse every write.
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	config.RuntimeParams["search_path"], config.RuntimeParams["application_name"] = p.Schema, p.Schema
	// The server's own default must not let a statement miss what was committed before its turn.
	config.RuntimeParams["default_transaction_isolation"] = "read committed"
	return config, nil
}

// mayDowngrade finds a host on another machine that would be tried both with TLS and without, as libpq's default has it.
func mayDowngrade(config *pgconn.Config) (host string, found bool) {
	tries := append([]*pgconn.FallbackConfig{{Host: config.Host, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
	for _, plain := range tries {
		local := plain.Host == "localhost" || net.ParseIP(plain.Host).IsLoopback()
		if plain.TLSConfig == nil && !local && slices.ContainsFunc(tries, func(try *pgconn.FallbackConfig) bool { return try.Host == plain.Host && try.TLSConfig != nil }) {
			return plain.Host, true
		}
	}
	return "", false
}

// openPool returns a migrated database, in which it has also made the given tables.
func (p Postgres) openPool(ctx context.Context, config *pgx.ConnConfig, tables string) (*sql.DB, error) {
	pool := stdlib.OpenDB(*config)
	pool.SetMaxOpenConns(maxPostgresReaders)
	pool.SetMaxIdleConns(maxPostgresReaders)
	pool.SetConnMaxIdleTime(time.Minute)
	err := p.locked(ctx, pool, "migration", func() error {
		// CREATE SCHEMA IF NOT EXISTS would need a right that the owner of a ready-made schema may lack.
		usable, err := query(ctx, pool, SQL(`SELECT has_schema_privilege(oid, 'USAGE') FROM pg_namespace WHERE nspname = $1`, p.Schema), Value[bool])
		if err == nil && len(usable) > 0 && !usable[0] {
			err = fmt.Errorf("the user %s may not use the schema %s: give this service the URL of that schema's owner", config.User, p.Schema)
		}
		if err == nil {
			err = p.refuseEmpty(ctx, pool)
		}
		if err == nil && len(usable) == 0 {
			_, err = pool.ExecContext(ctx, `CREATE SCHEMA `+pgx.Identifier{p.Schema}.Sanitize())
		}
		if err == nil {
			err = checkCollation(ctx, pool)
		}
		if err == nil {
			_, err = pool.ExecContext(ctx, tables)
		}
		if err != nil {
			return err
		}
		return migrate(ctx, goose.DialectPostgres, pool, p.Migrations)
	})
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return pool, nil
}

func (p Postgres) refuseEmpty(ctx context.Context, db rowQuerier) error {
	var used bool
	if err := db.QueryRowContext(ctx, hasPostgresTable, goose.DefaultTablename).Scan(&used); err != nil || used {
		return err
	}
	return p.IfEmpty
}

// checkCollation refuses the few languages whose order of letters and digits is not that of their bytes, by which ids are paged.
func checkCollation(ctx context.Context, pool *sql.DB) error {
	sorted, err := query(ctx, pool, SQL(`SELECT chr(a) || chr(b) AS pair FROM generate_series(48, 122) a, generate_series(48, 122) b
		WHERE (a < 58 OR a > 96) AND (b < 58 OR b > 96) ORDER BY pair`), Value[string])
	if err == nil && !slices.IsSorted(sorted) {
		err = errors.New("its collation sorts letters in another order than English: create it with LC_COLLATE 'C'")
	}
	return err
}

// locked runs work under an advisory lock. The server frees that if this process falls silent, by when it has been replaced.
func (p Postgres) locked(ctx context.Context, pool *sql.DB, name string, work func() error) error {
	holder, err := pool.BeginTx(ctx, nil)
	if err != nil {
		return explain(err)
	}
	defer func() { _ = holder.Rollback() }()
	if _, err := holder.ExecContext(ctx, `SELECT set_config('idle_in_transaction_session_timeout', $1, TRUE), pg_advisory_xact_lock($2)`,
		fmt.Sprint(2*p.Silence.Milliseconds()), p.lockKey(name)); err != nil {
		return explain(err)
	}
	done := make(chan struct{})
	defer close(done)
	go func() {
		for tick := time.Tick(lookEvery); ; {
			select {
			case <-tick:
				_, _ = holder.ExecContext(ctx, `SELECT 1`)
			case <-done:
				return
			}
		}
	}()
	return work()
}

// OpenPostgres migrates the service's tables, and joins its replicas.
func OpenPostgres(ctx context.Context, p Postgres) (*DB, error) {
	config, err := p.connConfig()
	if err != nil {
		return nil, err
	}
	pool, err := p.openPool(ctx, config, replicaTables)
	if err != nil {
		return nil, fmt.Errorf("database %s on %s: %w", config.Database, config.Host, err)
	}
	engine := &postgres{Postgres: p}
	db := &DB{pool: pool, writer: startWriter(engine)}
	db.replica = newReplica(db, engine, config)
	if err := db.replica.join(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// awaitPostgres is OpenPostgres that outwaits an outage, and says so once.
func awaitPostgres(ctx context.Context, p Postgres, waiting func(error)) (*DB, error) {
	for wait := redialEvery; ; wait = min(2*wait, time.Second) {
		db, err := OpenPostgres(ctx, p)
		if !isOutage(err) {
			return db, err
		} else if wait == redialEvery {
			waiting(err)
		}
		if !pause.For(ctx, wait) {
			return nil, ctx.Err()
		}
	}
}

// isOutage tells a server that is away, starting, full or still a standby from a wrong password, name or certificate, which no wait mends.
func isOutage(err error) bool {
	if lost, is := errors.AsType[unreachable](err); is {
		err = lost.cause
	}
	if refusal, answered := errors.AsType[*pgconn.PgError](err); answered {
		const connectionException, tooManyConnections, operatorIntervention = "08", "53300", "57"
		return strings.HasPrefix(refusal.Code, connectionException) || refusal.Code == tooManyConnections || strings.HasPrefix(refusal.Code, operatorIntervention)
	}
	_, unknownName := errors.AsType[*net.DNSError](err)
	if network, is := errors.AsType[*net.OpError](err); unknownName || is && network.Op != "remote error" { // That is a TLS alert.
		return true
	}
	return slices.ContainsFunc([]error{
		errNoConnection.cause, io.EOF, io.ErrUnexpectedEOF, context.DeadlineExceeded, driver.ErrBadConn, pgconn.ErrConnClosed, pgconn.ErrReadOnlyConnection,
	}, func(sign error) bool { return errors.Is(err, sign) })
}

// unreachable is an error of the connection, not of a statement.
type unreachable struct{ cause error }

func (u unreachable) Error() string { return "the database can't be reached: " + u.cause.Error() }

// GRPCStatus keeps the database's address and user from callers.
func (unreachable) GRPCStatus() *status.Status {
	return status.Convert(rpc.Unavailable("the database can't be reached: try again later"))
}

// Unreachable reports whether an error is of the connection to PostgreSQL.
func Unreachable(err error) bool {
	_, is := errors.AsType[unreachable](err)
	return is
}

// InDoubt reports whether a write that failed may have been applied all the same.
func InDoubt(err error) bool { return Unreachable(err) && !errors.Is(err, errNoConnection) }

func explain(err error) error {
	const notText, tooLongForAnIndex = "22021", "54000"
	switch refusal, answered := errors.AsType[*pgconn.PgError](err); {
	case answered && (refusal.Code == notText || refusal.Code == tooLongForAnIndex):
		return rpc.Invalid("a name or an id is too long, or holds a NUL byte or invalid UTF-8")
	case err == nil || answered && refusal.SeverityUnlocalized == "ERROR":
		return err
	}
	return unreachable{err}
}

// postgres writes through the connection that holds the replica's lock, so a replica that has lost it writes nothing.
type postgres struct {
	Postgres
	// conn is nil while there is none.
	conn atomic.Pointer[pgx.Conn]
	// deaf says that notices are being missed, and so copies in memory may be stale.
	deaf atomic.Bool
}

var errNoConnection = unreachable{errors.New("not connected")}

// commit sends a batch as one pipeline, which is one transaction and one round trip.
func (p *postgres) commit(batch []*write) error {
	conn := p.conn.Load()
	if conn == nil {
		return errNoConnection
	}
	var pipeline pgx.Batch
	// Taken first and in order, turns can't deadlock.
	for _, turn := range turnsOf(batch) {
		pipeline.Queue(`SELECT pg_advisory_xact_lock($1)`, p.lockKey(turn))
	}
	for _, request := range batch {
		for i, statement := range request.statements {
			if queued := pipeline.Queue(statement.query, statement.args...); i == 0 {
				queued.Exec(func(tag pgconn.CommandTag) error {
					request.changed = tag.RowsAffected()
					return nil
				})
			}
			if statement.notice.Topic != "" {
				payload, _ := json.Marshal(statement.notice)
				pipeline.Queue(`SELECT pg_notify($1, $2)`, p.Schema, string(payload))
			}
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	err := conn.SendBatch(ctx, &pipeline).Close()
	if conn.IsClosed() {
		p.conn.Store(nil)
		return unreachable{err}
	}
	return err
}

func turnsOf(batch []*write) (turns []string) {
	for _, request := range batch {
		for _, statement := range request.statements {
			if statement.turn != "" {
				turns = append(turns, statement.turn)
			}
		}
	}
	slices.Sort(turns)
	return slices.Compact(turns)
}

func (p *postgres) close() error {
	if conn := p.conn.Swap(nil); conn != nil {
		hangUp(conn)
	}
	return nil
}

func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
	<-conn.PgConn().CleanupDone()
}
