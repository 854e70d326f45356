package cli

// The exit statuses besides 0. A command uses the last two only with --exit-code.
const (
	ExitFailure = 1
	// ExitCleanupNeeded means that there are volumes to clean up.
	ExitCleanupNeeded = 2
	// ExitVolumesRemain means that there are only volumes that are in use or were retained on purpose.
	ExitVolumesRemain = 3
)

// ExitError ends the program with a message and an exit status other than ExitFailure.
type ExitError struct {
	Status  int
	Message string
}

func (e ExitError) Error() string { return e.Message }
