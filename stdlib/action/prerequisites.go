package action

// Prerequisites lists what a task needs of the machine that runs it.
type Prerequisites struct {
	// Programs contains names on the task's PATH, or paths from its working directory.
	Programs []string
	// Python is nil unless the task runs the interpreter of its keys `interpreter` and `requirements`.
	Python *PythonProgram
}

// PythonProgram is the Python code that a task runs.
type PythonProgram struct {
	// Body is the body of a function whose parameters are the task's.
	Body string `json:"body"`
	// Callable names a function as `module:function`.
	Callable string `json:"callable"`
	// File is the absolute path of a file that the task executes.
	File string `json:"file"`
	// Modules contains the names of further modules that the task imports.
	Modules []string `json:"modules"`
	// ImportDirs contains the directories that the task adds to sys.path.
	ImportDirs []string `json:"import_dirs"`
}
