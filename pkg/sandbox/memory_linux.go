package sandbox

func (j *jail) memory() int64 {
	if j.cgroup == nil {
		return 0
	}
	stat, anonymous := j.cgroup.memory.dir+"/memory.stat", "rss"
	if j.cgroup.memory.v2 {
		anonymous = "anon"
	}
	return readField(stat, anonymous) + readField(stat, "shmem")
}
