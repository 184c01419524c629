package egress

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	loopbackIndex = 1
	// proxyPort is privileged, so no sandboxed server could have had it.
	proxyPort = 1
)

func loopback() netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopbackIndex, Name: "lo"}}
}

func raiseLoopback() error {
	if err := netlink.LinkSetUp(loopback()); err != nil {
		return fmt.Errorf("raise the sandbox's loopback: %w", err)
	}
	return nil
}

// redirect sends the calling thread's namespace's outbound TCP to proxyPort, and refuses its other outbound traffic.
func redirect() error {
	// Resolvers skip IPv4 lookups on a machine with only a loopback address. This one is reserved as a dummy.
	dummy := &netlink.Addr{IPNet: &net.IPNet{IP: net.IPv4(192, 0, 0, 8), Mask: net.CIDRMask(32, 32)}}
	if err := netlink.AddrAdd(loopback(), dummy); err != nil {
		return fmt.Errorf("address the sandbox's loopback: %w", err)
	}
	if err := netlink.RouteAdd(&netlink.Route{LinkIndex: loopbackIndex, Src: net.IPv4(127, 0, 0, 1)}); err != nil {
		return fmt.Errorf("add the sandbox's route: %w", err)
	}

	var conn nftables.Conn
	table := conn.AddTable(&nftables.Table{Name: "egress", Family: nftables.TableFamilyIPv4})
	outbound := func(kind nftables.ChainType, priority *nftables.ChainPriority, then ...expr.Any) {
		chain := conn.AddChain(&nftables.Chain{Name: string(kind), Table: table, Type: kind, Hooknum: nftables.ChainHookOutput, Priority: priority})
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: append([]expr.Any{
			&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: 16, Len: 1}, // the destination's first byte
			&expr.Cmp{Register: 1, Op: expr.CmpOpNeq, Data: []byte{127}},
		}, then...)})
	}
	outbound(nftables.ChainTypeNAT, nftables.ChainPriorityNATDest,
		&expr.Meta{Register: 1, Key: expr.MetaKeyL4PROTO},
		&expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: []byte{unix.IPPROTO_TCP}},
		&expr.Immediate{Register: 1, Data: binary.BigEndian.AppendUint16(nil, proxyPort)},
		&expr.Redir{RegisterProtoMin: 1})
	// The rest has no way out in any case. Dropping it here makes the send fail, where it would time out.
	outbound(nftables.ChainTypeFilter, nftables.ChainPriorityFilter, &expr.Verdict{Kind: expr.VerdictDrop})
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("the sandbox's network needs the kernel's nftables NAT (modprobe -a nft_chain_nat nft_redir): %w", err)
	}
	return nil
}

// originalDestination is where a redirected connection was going.
func originalDestination(conn *net.TCPConn) (to netip.AddrPort, err error) {
	err = control(conn, func(fd int) error {
		// The option is a sockaddr_in. x/sys has no getter for one, but this one's buffer holds it.
		option, err := unix.GetsockoptIPv6Mreq(fd, unix.SOL_IP, unix.SO_ORIGINAL_DST)
		if err == nil {
			to = netip.AddrPortFrom(netip.AddrFrom4([4]byte(option.Multiaddr[4:8])), binary.BigEndian.Uint16(option.Multiaddr[2:4]))
		}
		return err
	})
	return to, err
}
