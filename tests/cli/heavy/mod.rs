//! Tests that need gigabytes or minutes. CI does not run them.

mod real_model;
mod torch;
