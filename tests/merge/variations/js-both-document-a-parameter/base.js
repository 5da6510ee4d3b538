/**
 * Encode a login.
 * @returns {string}
 */
function encode(user) {}
