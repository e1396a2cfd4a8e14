"""One file for each rule, which reads like its paper."""
