//! What a team shares: the history database, the server, the memory and the fleet.
