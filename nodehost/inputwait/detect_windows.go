package inputwait

func detect([]int, int) bool { return false }
