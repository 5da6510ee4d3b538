/**
 * Encode a login.
 * @param {string} user The name
 * @returns {string} The token
 */
function encode(user) {}
