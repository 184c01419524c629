package sandbox

// Memory returns the bytes that the program holds and that the kernel cannot take back. With no cgroup it is 0.
func (p *Process) Memory() int64 {
	if measured, ok := p.tree.(interface{ memory() int64 }); ok {
		return measured.memory()
	}
	return 0
}
