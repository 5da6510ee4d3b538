<template>
  <p>Boats < piers</p>
  <p
    id="b"
    class="d"
  >Boat</p>
</template>
