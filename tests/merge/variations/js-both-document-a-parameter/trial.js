/**
 * Encode a login.
 * @param {string|null} user Null if unchanged
 * @param {string} user The name
 * @returns {string} The token
 */
function encode(user) {}
