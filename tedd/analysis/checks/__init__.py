"""Why a schedule will not build, or not as asked. Each rule is a pure function of a snapshot."""
