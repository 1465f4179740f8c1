//! Asana: reading tickets and approvals, and writing results back.
