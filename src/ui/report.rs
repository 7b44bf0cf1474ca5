//! What guard says after a command.
