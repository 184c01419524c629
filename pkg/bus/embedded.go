package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// ServerBuffer is what a NATS server must hold for one connection, which many calls share, and for one stream, to which
// a blob is sent without waiting for the disk.
const ServerBuffer = 1 << 30

// Embedded is a NATS server inside this process. It opens no port.
type Embedded struct{ server *server.Server }

// Embed starts a server that keeps its data in dir and syncs each write before acknowledging it.
func Embed(dir string, log *slog.Logger) (*Embedded, error) {
	s, err := server.NewServer(&server.Options{
		ServerName:            "slipway",
		JetStream:             true,
		StoreDir:              dir,
		SyncAlways:            true,
		DontListen:            true,
		NoSigs:                true,
		MaxPending:            ServerBuffer,
		StreamMaxBufferedSize: ServerBuffer,
	})
	if err != nil {
		return nil, err
	}
	s.SetLogger(serverLog{log.With("service", "nats")}, false, false)
	s.Start()
	if !s.ReadyForConnections(time.Minute) || !s.JetStreamEnabled() {
		s.Shutdown()
		return nil, errors.New("the embedded NATS server did not start; its reason is in the log")
	}
	return &Embedded{s}, nil
}

// Connect gives a service its own connection.
func (e *Embedded) Connect(service Service) (*Bus, error) {
	return Connect("", service, nats.InProcessServer(e.server))
}

// Close stops the server.
func (e *Embedded) Close() {
	e.server.Shutdown()
	e.server.WaitForShutdown()
}

// serverLog passes the server's warnings and errors on.
type serverLog struct{ log *slog.Logger }

func (l serverLog) Warnf(format string, v ...any)  { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l serverLog) Errorf(format string, v ...any) { l.log.Error(fmt.Sprintf(format, v...)) }
func (l serverLog) Fatalf(format string, v ...any) { l.Errorf(format, v...) }
func (serverLog) Noticef(string, ...any)           {}
func (serverLog) Debugf(string, ...any)            {}
func (serverLog) Tracef(string, ...any)            {}
