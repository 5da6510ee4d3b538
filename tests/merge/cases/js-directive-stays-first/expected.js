'use client';
import x from 'x';
import a from 'a';
