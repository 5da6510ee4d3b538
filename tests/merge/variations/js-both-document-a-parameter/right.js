/**
 * Encode a login.
 * @param {string|null} user Null if unchanged
 * @returns {string}
 */
function encode(user) {}
