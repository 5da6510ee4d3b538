const a = 1;
const b = c;
(async () => {})();
