//! Black-box tests of the binary against real servers, which the tests start and remove themselves.

mod autoindex;
mod support;
