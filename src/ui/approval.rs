//! Asks the person at the terminal about a command or a tripwire.
