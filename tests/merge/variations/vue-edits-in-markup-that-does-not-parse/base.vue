<template>
  <p>Boats < piers</p>
  <p
    id="a"
    class="c"
  >Boat</p>
</template>
