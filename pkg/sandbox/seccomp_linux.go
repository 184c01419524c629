package sandbox

import (
	"encoding/binary"
	"fmt"
	"runtime"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// refusedCalls reach parts of the kernel that no build or server needs, or that namespaces do not divide.
var refusedCalls = []uint32{
	unix.SYS_ADD_KEY, unix.SYS_KEYCTL, unix.SYS_REQUEST_KEY,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT,
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD, unix.SYS_KCMP,
	unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT,
	unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_MOUNT_SETATTR, unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK,
	unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_QUOTACTL, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_SYSLOG,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_REBOOT,
}

// socketFamilies are the only ones allowed. AF_VSOCK, for one, ignores network namespaces.
var socketFamilies = []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}

// seccompFilter is the filter in the form that bubblewrap reads.
func seccompFilter() ([]byte, error) {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("the sandbox needs amd64 or arm64, not %s", runtime.GOARCH)
	}
	const (
		callOffset, archOffset, firstArgumentOffset = 0, 4, 16 // in struct seccomp_data
		firstX32Call                                = 0x40000000
	)
	var program []bpf.Instruction
	load := func(offset uint32) { program = append(program, bpf.LoadAbsolute{Off: offset, Size: 4}) }
	returnIf := func(test bpf.JumpTest, value, verdict uint32) {
		program = append(program, bpf.JumpIf{Cond: test, Val: value, SkipFalse: 1}, bpf.RetConstant{Val: verdict})
	}
	fail := func(errno unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(errno) }

	// Other ABIs number their calls differently, and would get past the list.
	load(archOffset)
	returnIf(bpf.JumpNotEqual, arch, unix.SECCOMP_RET_KILL_PROCESS)
	load(callOffset)
	returnIf(bpf.JumpGreaterOrEqual, firstX32Call, fail(unix.ENOSYS))
	for _, call := range refusedCalls {
		returnIf(bpf.JumpEqual, call, fail(unix.EPERM))
	}
	returnIf(bpf.JumpNotEqual, unix.SYS_SOCKET, unix.SECCOMP_RET_ALLOW)
	load(firstArgumentOffset)
	for _, family := range socketFamilies {
		returnIf(bpf.JumpEqual, family, unix.SECCOMP_RET_ALLOW)
	}
	program = append(program, bpf.RetConstant{Val: fail(unix.EAFNOSUPPORT)})

	raw, err := bpf.Assemble(program)
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}
