<<<<<<< left
const a = 1
const b = c
=======
const a = 1;
const b = c;
(async () => {})();
>>>>>>> right
