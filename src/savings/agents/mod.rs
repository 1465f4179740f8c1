//! The agents that explore, debate and propose.
