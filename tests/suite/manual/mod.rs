//! The manual says what the product does. Its commands are taken from the pages and run, and its
//! links lead somewhere. docs/maintainers/testing.md explains the comment above each block.

mod commands;
mod links;
mod page;
mod scenes;
