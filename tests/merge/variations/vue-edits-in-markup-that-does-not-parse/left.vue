<template>
  <p>Boats < piers</p>
  <p
    id="b"
    class="c"
  >Boat</p>
</template>
