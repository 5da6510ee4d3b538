@Auth()
export class A {}
